// Loaded into the broker with LD_PRELOAD, so that a test can watch and hold up its real syncs.
// Files in the directory $DISK_CONTROL steer it:
//
//   hold      A pattern. The sync of a path that matches waits for as long as this file exists.
//   held      Written here: the size and the path of each file whose sync has had to wait.
//   overread  While it exists, reads claim more bytes than were asked for, which panics the caller.

#define _GNU_SOURCE
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_control(const char *name, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("DISK_CONTROL"), name);
    return open(path, flags, 0600);
}

static int is_held(const char *path) {
    char pattern[PATH_MAX] = {0};
    int control = open_control("hold", O_RDONLY);
    if (control < 0) return 0;
    ssize_t length = read(control, pattern, sizeof pattern - 1);
    close(control);
    return length > 0 && fnmatch(pattern, path, FNM_PATHNAME) == 0;
}

static int sync_once_free(long call, int descriptor) {
    char link[64], path[PATH_MAX] = {0};
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) > 0 && is_held(path) && fstat(descriptor, &status) == 0) {
        int held = open_control("held", O_WRONLY | O_CREAT | O_APPEND);
        dprintf(held, "%lld %s\n", (long long)status.st_size, path);
        close(held);
        while (is_held(path)) usleep(1000);
    }
    return (int)syscall(call, descriptor);
}

int fsync(int descriptor) { return sync_once_free(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return sync_once_free(SYS_fdatasync, descriptor); }

ssize_t pread64(int descriptor, void *buffer, size_t count, off64_t position) {
    int control = open_control("overread", O_RDONLY);
    if (control < 0) return syscall(SYS_pread64, descriptor, buffer, count, position);
    close(control);
    return (ssize_t)count + 1;
}
