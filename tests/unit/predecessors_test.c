#include "arch/predecessors.h"
#include "arch/x86_64/x86_64.h"
#include "unit.h"

enum { STAYS = -1 };

#define LOAD 0x8b, 0x07 // mov eax, [rdi]
#define INCREMENT 0xff, 0xc0
#define COMPARE_MEMORY 0x3b, 0x07
#define JUMP_TO_REGISTER 0xff, 0xe0
#define JUMP(distance) 0xeb, distance
#define BRANCH(distance) 0x75, distance
#define NOP 0x90
#define RETURN 0xc3

// Where a sample at `offset` is blamed, if there is another at `other`.
static int blamed_with(struct span code, uint32_t offset, uint32_t other)
{
    uint32_t sampled[] = {offset, other};
    predecessor_list found = {0};
    struct sampled_code examined = {code, 0x1000, false, {.items = sampled, .count = 2}};
    predecessors_find(&x86_64_arch, &examined, &found);
    int from = STAYS;
    vec_each (each, &found)
        from = each->offset == offset ? (int)each->from : from;
    vec_deinit(&found);
    return from;
}

static int blamed(struct span code, uint32_t offset)
{
    return blamed_with(code, offset, offset);
}

TEST(blame_goes_back_along_the_only_way_in)
{
    assert_int_equal(blamed(BYTES(LOAD, INCREMENT, RETURN), 2), 0);
    assert_int_equal(blamed(BYTES(LOAD, JUMP(2), RETURN, NOP, INCREMENT, RETURN), 6), 2);
    struct span fused = BYTES(LOAD, COMPARE_MEMORY, BRANCH(1), RETURN, RETURN);
    assert_int_equal(blamed(fused, 6), 2);
    assert_int_equal(blamed(fused, 7), 2);
    assert_int_equal(blamed(BYTES(JUMP(2), COMPARE_MEMORY, BRANCH(1), RETURN, RETURN), 6), 4);
}

TEST(blame_stays_where_control_may_come_from_elsewhere)
{
    assert_int_equal(blamed(BYTES(LOAD, BRANCH(0xfc), RETURN), 0), STAYS);
    assert_int_equal(blamed(BYTES(LOAD, INCREMENT, BRANCH(0xfc), RETURN), 2), STAYS);
    assert_int_equal(blamed(BYTES(0xff, 0xd0, INCREMENT, RETURN), 2), STAYS); // after a call
    assert_int_equal(blamed(BYTES(RETURN, NOP, NOP, INCREMENT, RETURN), 3), STAYS);
    assert_int_equal(blamed(BYTES(LOAD, 0xf3, 0xa4, RETURN), 2), STAYS); // rep movsb
    assert_int_equal(blamed(BYTES(COMPARE_MEMORY, BRANCH(0x70), NOP, LOAD, RETURN), 5), STAYS);
}

TEST(with_a_table_of_jumps_the_predecessor_must_be_seen_to_run)
{
    struct span cases = BYTES(JUMP_TO_REGISTER, INCREMENT, LOAD, INCREMENT, RETURN);
    assert_int_equal(blamed(cases, 6), STAYS);
    assert_int_equal(blamed_with(cases, 6, 0), STAYS);
    assert_int_equal(blamed_with(cases, 6, 2), 4);
}

TEST(any_bytes_give_predecessors_within_the_code)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char code[64];
        for (size_t i = 0; i < sizeof code; i++)
            code[i] = (char)next_random(&seed, 256);
        size_t size = next_random(&seed, sizeof code);
        uint32_t offset = (uint32_t)next_random(&seed, sizeof code);
        assert_true(blamed((struct span){code, size}, offset) < (int)size);
    }
}
