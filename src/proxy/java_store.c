/* A store is a head with a count, the entries, and a digest, all big-endian. So an entry can be
 * added without parsing the others. Java's keytool could do it, but takes too long to start. */
#include "proxy/java_store.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <string.h>

#include "base/fd.h"
#include "net/protocol.h"

enum {
    STORE_LIMIT = 16 << 20,
    COUNT_OFFSET = 8,
    HEAD_SIZE = 12,
};

/* The digest covers this first: the usual password in UTF-16, and the format's fixed words. */
static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0t"
                           "Mighty Aphrodite";

/* The tag of a trusted certificate, its alias, its date and its type. */
static const char entry_start[] = "\0\0\0\2"
                                  "\0\12crewrt-run"
                                  "\0\0\0\0\0\0\0\0"
                                  "\0\5X.509";

static bool add_entry(struct pool *pool, buffer *out, const char *pem)
{
    BIO *text = allocated(BIO_new_mem_buf(pem, -1));
    unsigned char *der = NULL;
    long size = 0;
    bool found = PEM_bytes_read_bio(&der, &size, NULL, PEM_STRING_X509, text, NULL, NULL);
    if (found) {
        uint32_t length = htonl((uint32_t)size);
        buffer_add(pool, out, entry_start, sizeof(entry_start) - 1);
        buffer_add(pool, out, (const char *)&length, sizeof(length));
        buffer_add(pool, out, (const char *)der, (size_t)size);
    }
    OPENSSL_free(der);
    BIO_free(text);
    return found;
}

int java_store_extend(const char *pem, int in, int out, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const size_t start = sizeof(salt) - 1;
    unsigned char digest[SHA_DIGEST_LENGTH];
    buffer old, salted = {0};
    uint32_t count;
    if (fd_read_all(&pool, in, STORE_LIMIT, &old) < 0)
        return fail(err, "%m");
    if (old.count < HEAD_SIZE + sizeof(digest) ||
        memcmp(old.items, JAVA_STORE_START, COUNT_OFFSET) != 0)
        return fail(err, "it is not in the JKS format");
    memcpy(&count, old.items + COUNT_OFFSET, sizeof(count));
    count = htonl(ntohl(count) + 1);
    memcpy(old.items + COUNT_OFFSET, &count, sizeof(count));
    buffer_add(&pool, &salted, salt, start);
    buffer_add(&pool, &salted, old.items, old.count - sizeof(digest));
    if (!add_entry(&pool, &salted, pem) ||
        !EVP_Digest(salted.items, salted.count, digest, NULL, EVP_sha1(), NULL))
        return fail(err, "OpenSSL failed");
    buffer_add(&pool, &salted, (const char *)digest, sizeof(digest));
    return fd_write_all(out, salted.items + start, salted.count - start) < 0 ? fail(err, "%m") : 0;
}
