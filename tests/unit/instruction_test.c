#include "arch/x86_64/decoder.h"
#include "arch/x86_64/instructions.h"
#include "unit.h"

static void assert_same_as_afresh(struct span code, uint64_t address)
{
    struct instruction found = {0}, expected = {0};
    uint8_t head_size;
    bool is_valid = decoder_decode(code, address, &expected, &head_size);
    assert_int_equal(x86_decode(code, address, &found), is_valid);
    assert_int_equal(found.kind, expected.kind);
    assert_int_equal(found.size, expected.size);
    assert_int_equal(found.operand, expected.operand);
    assert_int_equal(found.written, expected.written);
    assert_int_equal(found.amount, expected.amount);
    assert_int_equal(found.target, expected.target);
    assert_int_equal(found.constant, expected.constant);
    assert_int_equal(found.slot, expected.slot);
    assert_int_equal(found.traits, expected.traits);
}

TEST(a_remembered_instruction_is_the_one_that_decoding_gives)
{
    static const uint8_t common[] = {0x48, 0x0f, 0x66, 0xff, 0x24, 0x25, 0x00};
    uint64_t seed = 1;
    for (int round = 0; round < 100000; round++) {
        char code[LONGEST_INSTRUCTION];
        // Each turn keeps the start of the one before, so that it finds a form of the same head.
        for (size_t kept = 0; kept <= 6; kept = kept ? kept + 1 : 1 + next_random(&seed, 6)) {
            for (size_t i = kept; i < sizeof code; i++)
                code[i] = (char)(next_random(&seed, 3) ? next_random(&seed, 256)
                                                       : common[next_random(&seed, sizeof common)]);
            size_t size = next_random(&seed, 4) ? sizeof code : next_random(&seed, sizeof code);
            assert_same_as_afresh((struct span){code, size}, next_random(&seed, 2) << 40);
        }
    }
}
