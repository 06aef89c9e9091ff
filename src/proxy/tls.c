/* TLS through OpenSSL. The confined helper can open no file, and parsing the certificates takes
 * tens of milliseconds that most runs never need. So they are read early and parsed late. */
#include "proxy/tls.h"

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "base/fd.h"
#include "base/text.h"

enum {
    CERTIFICATE_FILE_LIMIT = 16 * 1024 * 1024
};

struct tls {
    strings trusted; /* PEM */
    SSL_CTX *context;
};

static void read_certificates(struct pool *pool, struct tls *tls, const char *path)
{
    AUTO_POOL struct pool scratch = {0};
    const char *text = read_file(&scratch, AT_FDCWD, path, CERTIFICATE_FILE_LIMIT);
    if (text)
        vec_push(pool, &tls->trusted, pool_strdup(pool, text));
}

/* OpenSSL trusts only the files that are named after their hash, such as 5ed36f99.0. */
static bool is_hashed_name(const char *name)
{
    return strspn(name, DIGITS "abcdef") == 8 && name[8] == '.' && name[9] &&
           !name[9 + strspn(name + 9, DIGITS)];
}

static void read_folders(struct pool *pool, struct tls *tls, const char *list)
{
    AUTO_POOL struct pool scratch = {0};
    strings folders = text_split(&scratch, list, ':');
    vec_each (folder, &folders) {
        strings files = {0};
        (void)dir_list(&scratch, AT_FDCWD, *folder, &files);
        vec_each (file, &files)
            if (is_hashed_name(*file))
                read_certificates(pool, tls, pool_printf(&scratch, "%s/%s", *folder, *file));
    }
}

struct tls *tls_new(struct pool *pool)
{
    struct tls *tls = pool_alloc(pool, sizeof(*tls));
    const char *file = getenv("SSL_CERT_FILE"), *folders = getenv("SSL_CERT_DIR");
    OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL);
    read_certificates(pool, tls, file ? file : X509_get_default_cert_file());
    /* The system's folder only repeats the system's file. */
    if (file || folders || !tls->trusted.count)
        read_folders(pool, tls, folders ? folders : X509_get_default_cert_dir());
    return tls;
}

static void trust(X509_STORE *store, const char *pem)
{
    BIO *text = allocated(BIO_new_mem_buf(pem, -1));
    for (X509 *certificate; (certificate = PEM_read_bio_X509_AUX(text, NULL, NULL, ""));) {
        X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    BIO_free(text);
    ERR_clear_error();
}

static SSL_CTX *make_context(const struct tls *tls)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    /* Many servers close without notice. HTTP's own framing shows whether a body was cut. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
    vec_each (pem, &tls->trusted)
        trust(SSL_CTX_get_cert_store(context), *pem);
    return context;
}

static bool expect_server(SSL *ssl, const struct host *server)
{
    if (server->kind == HOST_ADDRESS)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), server->name) == 1;
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(ssl, server->name) == 1 &&
           SSL_set_tlsext_host_name(ssl, server->name) == 1;
}

struct bufferevent *tls_connect(struct tls *tls, struct event_base *base, int fd,
                                const struct host *server)
{
    if (!tls->context)
        tls->context = make_context(tls);
    SSL *ssl = tls->context ? SSL_new(tls->context) : NULL;
    if (!ssl || !expect_server(ssl, server)) {
        SSL_free(ssl);
        fd_close(&fd);
        return NULL;
    }
    /* Deferred, since OpenSSL's side of libevent goes on using itself after a callback. */
    struct bufferevent *connection =
        allocated(bufferevent_openssl_socket_new(base, fd, ssl, BUFFEREVENT_SSL_CONNECTING,
                                                 BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS));
    bufferevent_openssl_set_allow_dirty_shutdown(connection, 1);
    return connection;
}

const char *tls_problem(struct bufferevent *connection)
{
    const SSL *ssl = bufferevent_openssl_get_ssl(connection);
    if (!ssl)
        return NULL;
    long result = SSL_get_verify_result(ssl);
    if (result != X509_V_OK)
        return X509_verify_cert_error_string(result);
    unsigned long code = bufferevent_get_openssl_error(connection);
    return ERR_GET_LIB(code) ? ERR_reason_error_string(code) : NULL;
}
