// These functions choose a function, lay its samples over its code, and describe the result.
#pragma once

#include "views/annotation_model.h"

// `pattern` is an exact name or else part of one. NULL stands for the hottest function. For a
// function that was inlined, the versions include the code that it was inlined into.
bool annotation_init(struct annotation *annotation, const struct selection *selection,
                     const char *pattern, struct error *error);
void annotation_init_for(struct annotation *annotation, const struct selection *selection,
                         struct match function);
void annotation_deinit(struct annotation *annotation);
// Sets the version's bytes, or its problem.
void annotation_take_listing(const struct profile *profile, const struct profile_listing *listing,
                             struct version *version);
// Why a code has no listing at all.
const char *annotation_missing_reason(const struct profile *profile,
                                      const struct profile_code *code);
// The name that an instruction's text gives to what it calls, jumps to or loads. A call that was
// patched after its bytes were saved is named after its callee, if samples show just one.
struct span annotation_target_name(const struct profile *profile, const struct version *version,
                                   const struct code_piece *piece);
// Appends an instruction as text, with what it refers to named. With `relative_jumps`, a jump
// within the code shows its target as an offset.
void annotation_format(const struct annotation *annotation, const struct version *version,
                       const struct code_piece *piece, enum assembly_syntax syntax,
                       bool relative_jumps, struct buffer *text);
