/* Begins the definition of a function that is compiled but never called. */
#pragma once

#define CORDON_UNREGISTERED(number) CORDON_UNREGISTERED_AS(number)
#define CORDON_UNREGISTERED_AS(number) [[maybe_unused]] static void cordon_unregistered_##number
