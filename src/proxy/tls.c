/* TLS through OpenSSL. The confined helper can open no file, and parsing the certificates takes
 * tens of milliseconds that most runs never need. So they are read early and parsed late. */
#include "proxy/tls.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

enum {
    CERTIFICATE_FILE_LIMIT = 16 * 1024 * 1024,
    FAR_WATERMARK = 1024 * 1024,
};

static struct {
    strings trusted; /* PEM */
    SSL_CTX *connecting, *accepting;
} tls;

static void read_certificates(const char *path)
{
    AUTO_POOL struct pool scratch = {0};
    const char *text = read_file(&scratch, AT_FDCWD, path, CERTIFICATE_FILE_LIMIT);
    if (text)
        vec_push(&proxy.pool, &tls.trusted, pool_strdup(&proxy.pool, text));
}

/* OpenSSL trusts only the files that are named after their hash, such as 5ed36f99.0. */
static bool is_hashed_name(const char *name)
{
    return strspn(name, DIGITS "abcdef") == 8 && name[8] == '.' && name[9] &&
           !name[9 + strspn(name + 9, DIGITS)];
}

static void read_folders(const char *list)
{
    AUTO_POOL struct pool scratch = {0};
    strings folders = text_split(&scratch, list, ':');
    vec_each (folder, &folders) {
        strings files = {0};
        (void)dir_list(&scratch, AT_FDCWD, *folder, &files);
        vec_each (file, &files)
            if (is_hashed_name(*file))
                read_certificates(pool_printf(&scratch, "%s/%s", *folder, *file));
    }
}

void tls_initialize(void)
{
    OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL);
}

void tls_read_authorities(void)
{
    const char *file = getenv("SSL_CERT_FILE"), *folders = getenv("SSL_CERT_DIR");
    tls_initialize();
    read_certificates(file ? file : X509_get_default_cert_file());
    /* The system's folder only repeats the system's file. */
    if (file || folders || !tls.trusted.count)
        read_folders(folders ? folders : X509_get_default_cert_dir());
    /* The launcher passes other variables only if they name a tool's further authorities. */
    for (char **entry = environ; *entry; entry++)
        if (!after_prefix(*entry, "SSL_CERT_") && strchr(*entry, '='))
            read_certificates(strchr(*entry, '=') + 1);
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

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    /* Many peers close without notice. That is no error, and tls_ending() tells of it. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
#endif
    return context;
}

/* Callbacks are deferred, since libevent's OpenSSL code still uses the link after a callback. */
static struct bufferevent *new_link(int fd, SSL *ssl, enum bufferevent_ssl_state state)
{
    struct bufferevent *link = allocated(bufferevent_openssl_socket_new(
        proxy.base, fd, ssl, state, BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS));
    bufferevent_openssl_set_allow_dirty_shutdown(link, 1);
    /* Without a watermark libevent reads each record in four pieces. This one is never reached. */
    bufferevent_setwatermark(link, EV_READ, 0, FAR_WATERMARK);
    return link;
}

static SSL_CTX *make_connecting(void)
{
    SSL_CTX *context = new_context(TLS_client_method());
    if (!context)
        return NULL;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    vec_each (pem, &tls.trusted)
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

struct bufferevent *tls_connect(int fd, const struct host *server)
{
    if (!tls.connecting)
        tls.connecting = make_connecting();
    SSL *ssl = tls.connecting ? SSL_new(tls.connecting) : NULL;
    if (!ssl || !expect_server(ssl, server)) {
        SSL_free(ssl);
        fd_close(&fd);
        return NULL;
    }
    return new_link(fd, ssl, BUFFEREVENT_SSL_CONNECTING);
}

static int check_name(SSL *ssl, int *alert, void *unused)
{
    struct handshake *handshake = SSL_get_app_data(ssl);
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    if (!name || strcasecmp(name, handshake->name) == 0)
        return SSL_TLSEXT_ERR_OK;
    handshake->problem = "its server name differs from the host that it connected to";
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int choose_protocol(SSL *ssl, const unsigned char **out, unsigned char *length,
                           const unsigned char *offered, unsigned size, void *unused)
{
    static const unsigned char spoken[] = "\x08http/1.1\x08http/1.0";
    if (SSL_select_next_proto((unsigned char **)out, length, spoken, sizeof(spoken) - 1, offered,
                              size) == OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_OK;
    ((struct handshake *)SSL_get_app_data(ssl))->problem =
        "it does not offer HTTP/1.1, and a credential's host takes no HTTP/2";
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_accepting(const char *identity)
{
    SSL_CTX *context = allocated(new_context(TLS_server_method()));
    BIO *text = allocated(BIO_new_mem_buf(identity, -1));
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, "");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    /* Without the certificate and its key, every handshake fails, and says so. */
    if (certificate && key && SSL_CTX_use_certificate(context, certificate))
        SSL_CTX_use_PrivateKey(context, key);
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(text);
    SSL_CTX_set_tlsext_servername_callback(context, check_name);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    /* These bytes never leave the machine, so the fastest cipher comes first. A client puts
     * ChaCha20 first if the processor has no AES, and then gets that. */
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE |
                                     SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

struct bufferevent *tls_accept(int fd, struct evbuffer *early, struct handshake *handshake)
{
    if (!tls.accepting)
        tls.accepting = make_accepting(proxy.identity);
    SSL *ssl = allocated(SSL_new(tls.accepting));
    SSL_set_app_data(ssl, handshake);
    SSL_set_accept_state(ssl);
    /* A client need not wait for the answer to its CONNECT before it says hello. */
    if (early && evbuffer_get_length(early)) {
        BIO *hello = allocated(BIO_new(BIO_s_mem()));
        BIO_write(hello, evbuffer_pullup(early, -1), (int)evbuffer_get_length(early));
        SSL_set_bio(ssl, hello, allocated(BIO_new_socket(fd, BIO_NOCLOSE)));
        (void)SSL_do_handshake(ssl);
        ERR_clear_error();
    }
    SSL_set_fd(ssl, fd);
    /* The first read carries the handshake on from where it is. libevent's own would start anew. */
    return new_link(fd, ssl, BUFFEREVENT_SSL_OPEN);
}

void tls_finish(struct bufferevent *connection)
{
    SSL *ssl = bufferevent_openssl_get_ssl(connection);
    if (ssl && SSL_shutdown(ssl) < 0)
        ERR_clear_error();
}

enum ending tls_ending(struct bufferevent *connection, enum ending otherwise)
{
    const SSL *ssl = bufferevent_openssl_get_ssl(connection);
    if (!ssl)
        return otherwise;
    /* OpenSSL stops reading at a close_notify, and so meets the socket's end only without one. */
    if (BIO_eof(SSL_get_rbio(ssl)))
        return otherwise == END_RESET ? END_RESET : END_UNANNOUNCED;
    return SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN ? END_CLEAN : END_RESET;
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
