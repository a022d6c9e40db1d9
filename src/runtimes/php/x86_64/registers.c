#include "runtimes/php/registers.h"

#include "arch/x86_64/abi.h"

const uint16_t php_position_register = REGISTER_R15;
