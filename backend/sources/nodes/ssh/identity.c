#include "sources/nodes/ssh/identity.h"

#include "base/file.h"
#include "base/text.h"
#include "sources/nodes/ssh/keys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    KEY_LIMIT_BYTES = 64 * 1024,
    REPLY_LIMIT_BYTES = 256 * 1024,
    AGENT_TIMEOUT_SECONDS = 5,

    AGENT_LIST = 11,
    AGENT_LIST_REPLY = 12,
    AGENT_SIGN = 13,
    AGENT_SIGN_REPLY = 14,
    AGENT_RSA_SHA2_256 = 2,
    AGENT_RSA_SHA2_512 = 4,
};

static void wipe(struct buf *secret)
{
    if (secret->data)
        explicit_bzero(secret->data, secret->length);
    buf_free(secret);
}

void identity_free(struct identity *identity)
{
    buf_free(&identity->public_key);
    wipe(&identity->private_key);
    free(identity);
}

static struct identity *identity_new(struct cursor public_key)
{
    struct identity *identity = mem_new(1, sizeof(*identity));
    if (public_key.left > 0)
        buf_add(&identity->public_key, public_key.at, public_key.left);
    identity->rsa = keys_blob_is(&identity->public_key, "ssh-rsa");
    return identity;
}

/* The header is in the clear: a magic string, the cipher, two fields of the KDF, a count, the public key. */
static struct identity *parse_openssh_key(const char *text, const char *body)
{
    struct buf bytes = {0};
    keys_decode_base64(body, strcspn(body, "-"), &bytes);
    struct cursor cursor = cursor_over(buf_text(&bytes), bytes.length);
    cursor_bytes(&cursor, sizeof("openssh-key-v1"));
    bool plain = keys_string_is(keys_read_string(&cursor), "none");
    keys_read_string(&cursor);
    keys_read_string(&cursor);
    keys_read_u32(&cursor);
    struct cursor public_key = keys_read_string(&cursor);
    struct identity *identity = cursor.failed ? NULL : identity_new(public_key);
    if (identity && plain)
        buf_puts(&identity->private_key, text);
    wipe(&bytes);
    return identity;
}

struct identity *identity_parse(const char *text)
{
    static const char header[] = "-----BEGIN OPENSSH PRIVATE KEY-----";
    if (text_starts_with(text, header))
        return parse_openssh_key(text, text + strlen(header));
    bool rsa = text_starts_with(text, "-----BEGIN RSA PRIVATE KEY-----");
    if ((!rsa && !text_starts_with(text, "-----BEGIN EC PRIVATE KEY-----")) || strstr(text, "ENCRYPTED"))
        return NULL;
    struct identity *identity = identity_new((struct cursor){0});
    identity->rsa = rsa;
    buf_puts(&identity->private_key, text);
    return identity;
}

struct identity *identity_load(const char *path)
{
    /* ssh ignores a key of the user's own that others may read. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (status.st_uid == getuid() && (status.st_mode & 077)))
        return NULL;
    struct buf text = {0};
    struct error ignored;
    struct identity *identity =
        file_read(path, KEY_LIMIT_BYTES, &text, &ignored) ? identity_parse(buf_text(&text)) : NULL;
    wipe(&text);
    return identity;
}

static int connect_to_agent(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = strlen(path) < sizeof(address.sun_path) ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (fd < 0)
        return -1;
    memcpy(address.sun_path, path, strlen(path) + 1);
    struct timeval timeout = {.tv_sec = AGENT_TIMEOUT_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    close(fd);
    return -1;
}

static void receive_reply(int fd, struct buf *reply)
{
    uint8_t header[4];
    if (recv(fd, header, sizeof(header), MSG_WAITALL) != sizeof(header))
        return;
    struct cursor cursor = cursor_over(header, sizeof(header));
    uint32_t length = keys_read_u32(&cursor);
    if (length <= REPLY_LIMIT_BYTES && recv(fd, buf_reserve(reply, length), length, MSG_WAITALL) == length)
        buf_extend(reply, length);
}

/* The reply stays empty if the agent gives none. */
static struct cursor ask_agent(const char *socket_path, const void *request, size_t length, struct buf *reply)
{
    int fd = connect_to_agent(socket_path);
    if (fd >= 0) {
        struct buf message = {0};
        keys_add_string(&message, request, length);
        if (send(fd, message.data, message.length, MSG_NOSIGNAL) == (ssize_t)message.length)
            receive_reply(fd, reply);
        buf_free(&message);
        close(fd);
    }
    return cursor_over(buf_text(reply), reply->length);
}

void identity_parse_agent_list(struct cursor reply, struct vec *identities)
{
    if (cursor_u8(&reply) != AGENT_LIST_REPLY)
        return;
    for (uint32_t count = keys_read_u32(&reply); count > 0; count--) {
        struct cursor public_key = keys_read_string(&reply);
        keys_read_string(&reply);
        if (reply.failed)
            return;
        vec_push(identities, identity_new(public_key));
    }
}

void identity_list_agent(const char *socket_path, struct vec *identities)
{
    struct buf reply = {0};
    identity_parse_agent_list(ask_agent(socket_path, &(uint8_t){AGENT_LIST}, 1, &reply), identities);
    buf_free(&reply);
}

/* The request names its algorithm after the session, a type, the user, the service, the method and a flag. */
static uint32_t signing_flags(const struct buf *request)
{
    struct cursor cursor = cursor_over(request->data, request->length);
    keys_read_string(&cursor);
    cursor_u8(&cursor);
    for (int field = 0; field < 3; field++)
        keys_read_string(&cursor);
    cursor_u8(&cursor);
    struct cursor algorithm = keys_read_string(&cursor);
    if (keys_string_is(algorithm, "rsa-sha2-512"))
        return AGENT_RSA_SHA2_512;
    return keys_string_is(algorithm, "rsa-sha2-256") ? AGENT_RSA_SHA2_256 : 0;
}

bool identity_sign(const char *socket_path, const struct buf *public_key, const struct buf *request,
                   struct buf *signature)
{
    struct buf message = {0}, reply = {0};
    buf_add_u8(&message, AGENT_SIGN);
    keys_add_string(&message, public_key->data, public_key->length);
    keys_add_string(&message, request->data, request->length);
    keys_add_u32(&message, signing_flags(request));

    struct cursor cursor = ask_agent(socket_path, message.data, message.length, &reply);
    bool answered = cursor_u8(&cursor) == AGENT_SIGN_REPLY;
    struct cursor wrapped = keys_read_string(&cursor);
    keys_read_string(&wrapped);
    struct cursor bare = keys_read_string(&wrapped);
    answered = answered && bare.left > 0;
    if (answered)
        buf_add(signature, bare.at, bare.left);
    buf_free(&message);
    buf_free(&reply);
    return answered;
}
