// The tiny functions that invoices.c calls.
long plus(long a, long b)
{
    return a + b;
}

long times(long a, long n)
{
    return a * n;
}
