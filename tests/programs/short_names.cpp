// A function whose full name is longer than anyone would type.
namespace algebra
{

template <typename Number> __attribute__((noinline)) Number total(const Number *terms, int count)
{
    Number sum = 0;
    for (int i = 0; i < count; i++)
        sum += terms[i];
    return sum;
}

} // namespace algebra

int main(int argc, char **)
{
    static double terms[1000];
    terms[argc] = 1;
    return algebra::total(terms, 999 + argc) == 1 ? 0 : 1;
}
