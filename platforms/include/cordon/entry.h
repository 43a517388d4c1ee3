/* Calls a function with arguments that are given as an array of pointers to their values. */
#pragma once

template <unsigned... CordonAt> struct cordon_indices {
};
template <unsigned CordonLeft, unsigned... CordonAt>
struct cordon_count_to : cordon_count_to<CordonLeft - 1, CordonLeft - 1, CordonAt...> {
};
template <unsigned... CordonAt> struct cordon_count_to<0, CordonAt...> {
    typedef cordon_indices<CordonAt...> cordon_type;
};

/* A parameter that is a reference gets the value itself. */
template <class CordonType> struct cordon_referred {
    typedef CordonType cordon_type;
};
template <class CordonType> struct cordon_referred<CordonType &> : cordon_referred<CordonType> {
};

template <class CordonReturn, class... CordonTypes, unsigned... CordonAt>
inline CordonReturn cordon_call(CordonReturn (*cordon_function)(CordonTypes...),
                                void **cordon_arguments, cordon_indices<CordonAt...>)
{
    return cordon_function(*static_cast<typename cordon_referred<CordonTypes>::cordon_type *>(
        cordon_arguments[CordonAt])...);
}

template <class CordonReturn, class... CordonTypes>
inline CordonReturn cordon_call(CordonReturn (*cordon_function)(CordonTypes...),
                                void **cordon_arguments)
{
    return cordon_call(cordon_function, cordon_arguments,
                       typename cordon_count_to<sizeof...(CordonTypes)>::cordon_type());
}
