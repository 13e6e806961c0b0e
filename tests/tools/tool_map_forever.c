/* Maps a file again and again. On a dead NFS mount it then waits while it holds the lock on its own memory.
 */
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char **words)
{
    int file = count == 2 ? open(words[1], O_RDONLY) : -1;
    if (file < 0)
        return 1;
    for (;;) {
        void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, file, 0);
        if (page != MAP_FAILED)
            munmap(page, 1);
        usleep(100000);
    }
}
