/* sleepers COUNT: that many processes, as a real node has. One in ten wakes every few seconds. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long number = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    while (number > 1 && fork() > 0)
        number--;
    for (;;)
        sleep(number % 10 ? 86400 : 10);
}
