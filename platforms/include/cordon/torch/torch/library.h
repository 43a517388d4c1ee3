/* For `framework: torch`, this leaves out the registration of a source's operators. It would make
 * every operator reachable, and PyTorch refuses a second one when the next case loads the code. */
#pragma once

#include_next <torch/library.h>

#include <cordon/torch/unregistered.h>

#ifdef TORCH_LIBRARY
#undef TORCH_LIBRARY
#undef TORCH_LIBRARY_FRAGMENT
#undef TORCH_LIBRARY_IMPL
#define TORCH_LIBRARY(ns, m) CORDON_UNREGISTERED(__COUNTER__)(torch::Library & m)
#define TORCH_LIBRARY_FRAGMENT(ns, m) TORCH_LIBRARY(ns, m)
#define TORCH_LIBRARY_IMPL(ns, key, m) TORCH_LIBRARY(ns, m)
#endif
