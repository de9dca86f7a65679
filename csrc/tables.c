/* The list of compiled variants, from the registry that Meson writes. */
#include "api.h"
#include "registry.h"

#define DECLARE(name, dtype, isa) extern const void *const tw_##name##_##dtype##_##isa;
#define ENTRY(name, dtype, isa) {#name, #dtype, #isa, &tw_##name##_##dtype##_##isa},

TW_TABLES(DECLARE)

const tw_entry *tw_entries(void) {
    static const tw_entry entries[] = {TW_TABLES(ENTRY){0}};
    return entries;
}
