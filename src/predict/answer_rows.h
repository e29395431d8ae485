// Puts answers together.
#pragma once

#include "posterity/answers.h"

namespace posterity {

/// Room for `rows` answers of the same kind as `like`.
[[nodiscard]] Answers blank_answers(const Answers& like, Index rows);
void copy_answer(const Answers& from, Index row, Answers& to, Index place);

}  // namespace posterity
