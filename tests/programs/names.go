// The time is in inner, inlined through outer into work.
package main

func inner(x uint64) uint64 {
	return x*x*x*x*x*x*x*x + 1 // the hot line
}

func outer(x uint64) uint64 {
	return inner(x) + 3
}

//go:noinline
func work(steps int) (x uint64) {
	for i := 0; i < steps; i++ {
		x = outer(x)
	}
	return x
}

func main() {
	if work(20000000) == 7 {
		println()
	}
}
