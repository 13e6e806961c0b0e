#include "actions/probe/frequencies.h"

#include "model/phrase.h"

#include <math.h>

/* perftest's own tolerance between CPUs. */
static const double frequency_tolerance = 1.02;

/* Adds what the CPU data shows, if the node's CPUs disagree as perftest judges it. */
static void explain_node(const struct row *node, struct buf *text)
{
    struct buf sockets = {0};
    double lowest = INFINITY, highest = 0, low, high;
    row_each_child (socket, node, KIND_SOCKET) {
        if (!row_real(socket, SOCKET_MHZ_MIN, &low) || !row_real(socket, SOCKET_MHZ_MAX, &high))
            continue;
        lowest = fmin(lowest, low);
        highest = fmax(highest, high);
        buf_separate(&sockets, ", ");
        buf_printf(&sockets, "socket %d at %.0f", (int)row_int(socket, SOCKET_ID), low);
        if (high > low)
            buf_printf(&sockets, " to %.0f", high);
        buf_puts(&sockets, " MHz");
        if (row_text(socket, SOCKET_GOVERNOR))
            buf_printf(&sockets, " (%s)", row_text(socket, SOCKET_GOVERNOR));
    }
    if (highest > lowest * frequency_tolerance)
        buf_printf(text, " " P_HOST " runs %s.", row_text(node, NODE_NAME), buf_text(&sockets));
    buf_free(&sockets);
}

void probe_explain_frequency(struct probe_run *run, bool infinite)
{
    struct buf seen = {0};
    vec_each (const struct plan_target *, target, &run->plan->targets) {
        const struct row *node = model_node(run->plan->live->model, target->node);
        if (node && target_at < 8)
            explain_node(node, &seen);
    }
    probe_remark(run, SEVERITY_WARNING,
                 "%s: perftest turns CPU cycles into time, and needs all CPUs of a node at one frequency.%s "
                 "Set every CPU's governor to performance, and probe again.",
                 infinite ? "The result is inf" : "Conflicting CPU frequency values",
                 seen.length ? buf_text(&seen) : " The CPUs agree now, or show no frequency.");
    buf_free(&seen);
}
