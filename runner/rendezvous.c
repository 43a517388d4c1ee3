/* Ranks exchange data through cordon itself, so there is no port to collide on and no file to clean
 * up. */
#include "runner/rendezvous.h"

#include <cordon/rendezvous.h>
#include <stdlib.h>

enum { MAX_BYTES = 1024 * 1024 };

static Channel *cordon;

void rendezvous_use(Channel *channel)
{
    cordon = channel;
}

bool rendezvous_relay(const json_t *message, const Channel *asker)
{
    const char *part = json_get_text(message, "gather");
    if (part && channel_send(cordon, json_pack("{ss}", "gather", part), NULL, 0)) {
        json_t *answer = channel_receive(cordon);
        channel_send(asker, answer ? answer : json_object(), NULL, 0);
    }
    return part;
}

static G_NORETURN void misuse(const char *problem)
{
    Result result = {.outcome = OUTCOME_TASK_ERROR, .message = (char *)problem};
    channel_send(cordon, json_from_result(&result), NULL, 0);
    _Exit(EXIT_FAILURE);
}

void cordon_all_gather(const void *mine, size_t bytes, void *all)
{
    if (bytes > MAX_BYTES)
        misuse("cordon_all_gather takes at most 1 MiB; send the data in parts");
    g_autofree char *part = g_base64_encode(mine, bytes);
    channel_send(cordon, json_pack("{ss}", "gather", part), NULL, 0);
    g_autoptr(json_t) answer = channel_receive(cordon);
    const json_t *parts = json_object_get(answer, "gathered");
    for (size_t rank = 0; rank < json_array_size(parts); rank++) {
        size_t size = 0;
        g_autofree guchar *theirs =
            g_base64_decode(json_string_value(json_array_get(parts, rank)), &size);
        if (size != bytes)
            misuse("the ranks gave cordon_all_gather different sizes; give each the same");
        if (bytes)
            memcpy((char *)all + rank * bytes, theirs, bytes);
    }
}
