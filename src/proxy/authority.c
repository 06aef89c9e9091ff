/* Every host is known before the command starts. So the authority signs once, in a short process
 * of its own, and its key is gone before the first byte from inside is read. */
#include "proxy/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/text.h"
#include "net/address.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    VALID_DAYS = 365,
};

struct certified_key {
    EVP_PKEY *key;
    X509 *certificate;
};

static bool is_address(const char *name)
{
    return address_parse(name, &(struct in6_addr){0});
}

static bool has_name_below(struct pool *pool, const strings *names, const char *top)
{
    vec_each (name, names)
        if (has_suffix(*name, pool_printf(pool, ".%s", top)))
            return true;
    return false;
}

/* A permitted name admits those below it, and a kind of name that is not mentioned is free. */
static const char *constraints(struct pool *pool, const strings *names)
{
    strings parts = {0};
    size_t addresses = 0;
    vec_push(pool, &parts, "critical");
    vec_each (name, names) {
        if (is_address(*name)) {
            const char *mask =
                strchr(*name, ':') ? "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff" : "255.255.255.255";
            vec_push(pool, &parts, pool_printf(pool, "permitted;IP:%s/%s", *name, mask));
            addresses++;
            continue;
        }
        vec_push(pool, &parts, pool_printf(pool, "permitted;DNS:%s", *name));
        if (!has_name_below(pool, names, *name))
            vec_push(pool, &parts, pool_printf(pool, "excluded;DNS:.%s", *name));
    }
    if (addresses == names->count)
        vec_push(pool, &parts, "permitted;DNS:invalid");
    if (!addresses)
        vec_push(pool, &parts, "excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
    return text_join(pool, &parts, ",");
}

static const char *alternative_names(struct pool *pool, const strings *names)
{
    strings parts = {0};
    vec_each (name, names)
        vec_push(pool, &parts, pool_printf(pool, "%s:%s", is_address(*name) ? "IP" : "DNS", *name));
    return text_join(pool, &parts, ",");
}

static bool add_extension(const struct certified_key *subject, const struct certified_key *issuer,
                          int kind, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer->certificate, subject->certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool added = extension && X509_add_ext(subject->certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static EVP_PKEY *make_key(void)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_id(EVP_PKEY_EC, NULL);
    if (context && EVP_PKEY_keygen_init(context) > 0 &&
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context, NID_X9_62_prime256v1) > 0)
        (void)EVP_PKEY_keygen(context, &key);
    EVP_PKEY_CTX_free(context);
    return key;
}

/* The title is not a common name, since some clients check that against the name constraints. */
static bool begin_certificate(struct certified_key *subject, const struct certified_key *issuer,
                              const char *title)
{
    X509 *certificate = subject->certificate = allocated(X509_new());
    uint64_t serial;
    return (subject->key = make_key()) &&
           RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
           X509_set_version(certificate, 2) && X509_set_pubkey(certificate, subject->key) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), (long)VALID_DAYS * DAY_SECONDS) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                                      (const unsigned char *)title, -1, -1, 0) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) &&
           add_extension(subject, issuer, NID_subject_key_identifier, "hash");
}

static bool make_both(struct certified_key *authority, struct certified_key *server,
                      const strings *names)
{
    AUTO_POOL struct pool pool = {0};
    return begin_certificate(authority, authority,
                             pool_printf(&pool, "crewrt %s", random_word(&pool))) &&
           add_extension(authority, authority, NID_basic_constraints,
                         "critical,CA:TRUE,pathlen:0") &&
           add_extension(authority, authority, NID_key_usage, "critical,keyCertSign") &&
           add_extension(authority, authority, NID_name_constraints, constraints(&pool, names)) &&
           X509_sign(authority->certificate, authority->key, EVP_sha256()) &&
           begin_certificate(server, authority, "crewrt network helper") &&
           add_extension(server, authority, NID_authority_key_identifier, "keyid") &&
           add_extension(server, authority, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(server, authority, NID_key_usage, "critical,digitalSignature") &&
           add_extension(server, authority, NID_ext_key_usage, "serverAuth") &&
           add_extension(server, authority, NID_subject_alt_name,
                         alternative_names(&pool, names)) &&
           X509_sign(server->certificate, authority->key, EVP_sha256());
}

/* The process ends next, so only the authority's key is freed, which wipes it. */
int authority_make(const strings *names, int fd, struct error *err)
{
    struct certified_key authority = {0}, server = {0};
    BIO *out = allocated(BIO_new_fd(fd, BIO_NOCLOSE));
    bool made = make_both(&authority, &server, names);
    EVP_PKEY_free(authority.key);
    if (made && PEM_write_bio_X509(out, authority.certificate) &&
        PEM_write_bio_X509(out, server.certificate) &&
        PEM_write_bio_PrivateKey(out, server.key, NULL, NULL, 0, NULL, NULL))
        return 0;
    const char *reason = ERR_reason_error_string(ERR_get_error());
    return fail(err, "%s", reason ? reason : "OpenSSL failed");
}
