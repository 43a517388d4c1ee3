/* As <torch/library.h> in this directory, for PyTorch's stable ABI. */
#pragma once

#include_next <torch/csrc/stable/library.h>

#include <cordon/torch/unregistered.h>

#undef STABLE_TORCH_LIBRARY
#undef STABLE_TORCH_LIBRARY_FRAGMENT
#undef STABLE_TORCH_LIBRARY_IMPL
#define STABLE_TORCH_LIBRARY(ns, m)                                                                \
    CORDON_UNREGISTERED(__COUNTER__)(torch::stable::detail::StableLibrary & m)
#define STABLE_TORCH_LIBRARY_FRAGMENT(ns, m) STABLE_TORCH_LIBRARY(ns, m)
#define STABLE_TORCH_LIBRARY_IMPL(ns, key, m) STABLE_TORCH_LIBRARY(ns, m)
