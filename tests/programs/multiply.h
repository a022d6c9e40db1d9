// A chain of dependent multiplications takes the same time wherever it is aligned.
#pragma once

#ifdef __aarch64__
#define SQUARE_OPERAND "mul %0, %0, %0;"
#else
#define SQUARE_OPERAND "imul %0, %0;"
#endif
#define FOUR_SQUARINGS SQUARE_OPERAND SQUARE_OPERAND SQUARE_OPERAND SQUARE_OPERAND
