/* Takes every free descriptor of its process for as long as the file FABTOP_LAB_HOG exists. Lowering the
 * limit from outside would not do: fabtop raises a soft limit again, and only root can give a hard one back.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    HELD_LIMIT = 4096
};

static void *hog(void *trigger)
{
    static int held[HELD_LIMIT];
    size_t count = 0;

    for (;;) {
        if (access(trigger, F_OK) == 0) {
            while (count < HELD_LIMIT && (held[count] = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0)
                count++;
        } else {
            while (count > 0)
                close(held[--count]);
        }
        nanosleep(&(struct timespec){.tv_nsec = count > 0 ? 1000000 : 50000000}, NULL);
    }
    return NULL;
}

__attribute__((constructor)) static void start(void)
{
    char *trigger = getenv("FABTOP_LAB_HOG");
    sigset_t all, before;
    pthread_t thread;

    /* The process's children keep their descriptors, and its signals stay with its own threads. */
    unsetenv("LD_PRELOAD");
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (trigger)
        pthread_create(&thread, NULL, hog, trigger);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
