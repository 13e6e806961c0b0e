#include "sources/nodes/ssh/auth.h"

#include "sources/nodes/ssh/identity.h"

#include <stdlib.h>
#include <string.h>

struct signature {
    char *agent_socket;
    struct buf public_key, request, bytes;
};

static void make_signature(void *data)
{
    struct signature *signature = data;
    identity_sign(signature->agent_socket, &signature->public_key, &signature->request, &signature->bytes);
}

static void free_signature(void *data)
{
    struct signature *signature = data;
    if (!signature)
        return;
    free(signature->agent_socket);
    buf_free(&signature->public_key);
    buf_free(&signature->request);
    buf_free(&signature->bytes);
    free(signature);
}

static void on_signature(void *context, void *data)
{
    struct auth *auth = context;
    auth->signing = NULL;
    auth->signature = data;
    auth->on_signed(auth->context);
}

static void ask_for_signature(struct auth *auth, const unsigned char *request, size_t length)
{
    const struct identity *identity = auth->route->identities.items[auth->tried];
    struct signature *signature = mem_new(1, sizeof(*signature));
    signature->agent_socket = mem_strdup(auth->route->agent_socket);
    buf_add(&signature->public_key, identity->public_key.data, identity->public_key.length);
    buf_add(&signature->request, request, length);
    struct offload_job job = {make_signature, free_signature, signature, on_signature, auth};
    auth->signing = offload_start(auth->loop, &job);
}

/* libssh2 calls again with the same request for as long as this says EAGAIN. */
static int sign(LIBSSH2_SESSION *session UNUSED, unsigned char **out, size_t *out_length,
                const unsigned char *request, size_t length, void **abstract)
{
    struct auth *auth = *abstract;
    if (!auth->signature) {
        if (!auth->signing && !auth->aborted)
            ask_for_signature(auth, request, length);
        return auth->signing ? LIBSSH2_ERROR_EAGAIN : -1;
    }
    const struct buf *bytes = &auth->signature->bytes;
    int result = bytes->length > 0 ? 0 : -1;
    if (result == 0) {
        *out = memcpy(wire_allocate(auth->wire, bytes->length), bytes->data, bytes->length);
        *out_length = bytes->length;
    }
    free_signature(auth->signature);
    auth->signature = NULL;
    return result;
}

static int try_identity(struct auth *auth, const struct identity *identity)
{
    LIBSSH2_SESSION *session = auth->wire->session;
    const struct buf *public_key = &identity->public_key, *private_key = &identity->private_key;
    if (private_key->length > 0)
        return libssh2_userauth_publickey_frommemory(session, auth->user, strlen(auth->user), NULL, 0,
                                                     private_key->data, private_key->length, "");
    return libssh2_userauth_publickey(session, auth->user, (const unsigned char *)public_key->data,
                                      public_key->length, sign, &(void *){auth});
}

int auth_step(struct auth *auth)
{
    const struct vec *identities = &auth->route->identities;
    for (; auth->tried < identities->count; auth->tried++) {
        int result = try_identity(auth, identities->items[auth->tried]);
        if (result == 0 || result == LIBSSH2_ERROR_EAGAIN || auth->wire->broken)
            return result;
    }
    return LIBSSH2_ERROR_AUTHENTICATION_FAILED;
}

void auth_abort(struct auth *auth)
{
    if (auth->signing)
        offload_abandon(auth->signing);
    free_signature(auth->signature);
    auth->signing = NULL;
    auth->signature = NULL;
    auth->aborted = true;
}
