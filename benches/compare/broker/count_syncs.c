// Loaded into the broker with LD_PRELOAD. Each sync adds one byte to the file $SYNC_TALLY.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int tally;

__attribute__((constructor)) static void open_tally(void) {
    tally = open(getenv("SYNC_TALLY"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static int counted(long call, int descriptor) {
    if (write(tally, ".", 1) != 1) abort();
    return (int)syscall(call, descriptor);
}

int fsync(int descriptor) { return counted(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return counted(SYS_fdatasync, descriptor); }
