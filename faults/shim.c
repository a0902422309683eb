/* The disk and the clock of one gateway, bent from outside through LD_PRELOAD.
 *
 * It bends nothing until it has a panel: a folder, from $FAULTS_PANEL or `faults_attach`.
 * The panel's file `dials` is shared memory that machine.py turns and reads.
 * Beside it, each database file has an undo log of the writes that no sync has made durable.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* The same fields, in the same order, as `Dials` in machine.py. */
static volatile struct {
    int64_t clock_offset_s, syncs_to_fail, steps_to_live, failed_syncs, failed_writes;
    int64_t syncs, sync_delay_us;
} *dials;

static const char *panel;
static int (*real_clock_gettime)(clockid_t, struct timespec *);

void faults_attach(const char *folder) {
    char path[PATH_MAX];
    panel = strdup(folder);
    snprintf(path, sizeof path, "%s/dials", panel);
    int file = open(path, O_RDWR);
    dials = mmap(NULL, sizeof *dials, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (dials == MAP_FAILED) abort();
    close(file);
}

__attribute__((constructor)) static void attach_at_start(void) {
    if (getenv("FAULTS_PANEL")) faults_attach(getenv("FAULTS_PANEL"));
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (!real_clock_gettime) real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real_clock_gettime(clock, now);
    if (dials && clock == CLOCK_REALTIME) now->tv_sec += dials->clock_offset_s;
    return result;
}

/* A step is a moment at which the process can be made to die. */
static void step(void) {
    if (dials->steps_to_live > 0 && --dials->steps_to_live == 0) kill(getpid(), SIGKILL);
}

/* The open undo log of the database or its write-ahead log. Any other file gives -1. */
static int undo_log(int file, struct stat *status) {
    /* By descriptor. A tmpfs gives no inode twice, so another one means another file. */
    static struct { ino_t inode; int log; } known[65536];
    if (file < 0 || file >= 65536 || fstat(file, status)) abort();
    if (known[file].inode == status->st_ino) return known[file].log;
    if (known[file].log > 0) close(known[file].log);
    known[file].inode = status->st_ino;
    known[file].log = -1;

    char link[64], name[PATH_MAX] = "", path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, name, sizeof name - 1) < 0) return -1;
    const char *base = strrchr(name, '/');
    if (!base || (strcmp(base, "/onceward.db") && strcmp(base, "/onceward.db-wal"))) return -1;
    snprintf(path, sizeof path, "%s%s.undo", panel, base);
    known[file].log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (known[file].log < 0) abort();
    return known[file].log;
}

static void remember_old_bytes(int file, size_t count, off64_t offset) {
    struct stat status;
    int log = undo_log(file, &status);
    if (log < 0) return;
    char *old = malloc(count);
    ssize_t length = pread(file, old, count, offset);
    if (length < 0) abort();
    int64_t head[] = {offset, status.st_size, length};
    struct iovec record[] = {{head, sizeof head}, {old, length}};
    if (writev(log, record, 2) < 0) abort();
    free(old);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    if (!dials) return syscall(SYS_pwrite64, file, bytes, count, offset);
    if (!dials->sync_delay_us) remember_old_bytes(file, count, offset);
    ssize_t written = syscall(SYS_pwrite64, file, bytes, count, offset);
    if (written < 0 && errno == ENOSPC) dials->failed_writes++;
    return written;
}

static int sync_file(long call, int file) {
    if (!dials) return syscall(call, file);
    step();
    dials->syncs++;
    if (dials->sync_delay_us) usleep(dials->sync_delay_us);
    if (dials->syncs_to_fail > 0) {
        dials->syncs_to_fail--;
        dials->failed_syncs++;
        errno = EIO;
        return -1;
    }
    if (syscall(call, file)) return -1;
    struct stat status;
    int log = undo_log(file, &status);
    if (log >= 0 && ftruncate(log, 0)) abort();
    step();
    return 0;
}

int fsync(int file) { return sync_file(SYS_fsync, file); }
int fdatasync(int file) { return sync_file(SYS_fdatasync, file); }
