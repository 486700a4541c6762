// Goroutines that grow their stacks and keep the collector busy.
package main

import (
	"fmt"
	"os"
)

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

func (t *tree) size() int {
	if t == nil {
		return 0
	}
	return 1 + t.left.size() + t.right.size()
}

func main() {
	const workers = 64
	sizes := make(chan int)
	for i := 0; i < workers; i++ {
		go func() { sizes <- grow(17).size() }()
	}
	total := 0
	for i := 0; i < workers; i++ {
		total += <-sizes
	}
	fmt.Println(total, "nodes")
	os.Exit(7)
}
