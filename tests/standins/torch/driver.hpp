// What the stand-in PyTorch asks of the stand-in driver.
#pragma once

#include <functional>

// A stream is a small number, and 0 is the default one. Its work runs only once something waits.
void enqueue(void *stream, std::function<void()> work);
