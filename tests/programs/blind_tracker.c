/* Makes PAGEMAP_SCAN find no page, to show that the tests would notice a tracker that is broken. */
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int descriptor, unsigned long request, uint64_t *fields) {
    if ((uint32_t)request != 0xc0606610) return syscall(SYS_ioctl, descriptor, request, fields);
    fields[4] = fields[3];
    return 0;
}
