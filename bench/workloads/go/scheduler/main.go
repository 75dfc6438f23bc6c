// The workloads of ../../scheduler, whose C files describe them. The linker's -X sets main.name.
package main

import (
	"fmt"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

type u32 = uint32

var name string
var seed u32 = 12345

func rnd() u32 {
	seed ^= seed << 13
	seed ^= seed >> 17
	seed ^= seed << 5
	return seed >> 2
}

func mix(check, value u32) u32 { return check*31 + value }

func produce(c chan u32, n u32) {
	for i := range n {
		c <- i
	}
}

func select4() (check u32) {
	var c [4]chan u32
	for i := range c {
		c[i] = make(chan u32)
		go produce(c[i], 500000)
	}
	for range 2000000 {
		select {
		case v := <-c[0]:
			check += v
		case v := <-c[1]:
			check += v + 1
		case v := <-c[2]:
			check += v + 2
		case v := <-c[3]:
			check += v + 3
		}
	}
	return
}

func seltime() (check u32) {
	c, t := make(chan u32), time.NewTimer(time.Minute)
	go produce(c, 1000000)
	for range 1000000 {
		t.Reset(time.Minute)
		select {
		case v := <-c:
			check += v
		case <-t.C:
		}
	}
	return
}

func buffered() (check u32) {
	c := make(chan u32, 128)
	go func() { produce(c, 10000000); close(c) }()
	for v := range c {
		check = mix(check, v)
	}
	return
}

var steps u32 = 11

func mutex() (check u32) {
	var m sync.Mutex
	var g sync.WaitGroup
	var table [64]u32
	g.Add(8)
	for range 8 {
		go func() {
			for i := range u32(750000) {
				m.Lock()
				for k := range steps {
					table[(i+k)%64] += i
				}
				m.Unlock()
			}
			g.Done()
		}()
	}
	g.Wait()
	for _, v := range table {
		check = mix(check, v)
	}
	return
}

func pool() (check u32) {
	type job struct{ in, out u32 }
	jobs, results := make(chan *job, 16), make(chan *job, 16)
	for range 64 {
		go func() {
			for j := range jobs {
				x := j.in
				for range 8 + x%16 {
					x = x*1664525 + x>>9
				}
				j.out = x
				results <- j
			}
		}()
	}
	go func() {
		for i := range u32(2000000) {
			jobs <- &job{in: i}
		}
		close(jobs)
	}()
	for range 2000000 {
		check += (<-results).out
	}
	return
}

func subtree(parent chan u32, first, size u32) {
	sum := first
	if size > 1 {
		c := make(chan u32, 10)
		for i := range u32(10) {
			go subtree(c, first+i*(size/10), size/10)
		}
		sum = 0
		for range 10 {
			sum += <-c
		}
	}
	parent <- sum
}

func spawntree() u32 { c := make(chan u32, 1); go subtree(c, 0, 1000000); return <-c }

func spawnfan() u32 {
	var g sync.WaitGroup
	var check atomic.Uint32
	for i := u32(0); i < 2000000; i += 100 {
		g.Add(100)
		for k := range u32(100) {
			go func(n u32) { check.Add(n); g.Done() }(i + k)
		}
		g.Wait()
	}
	return check.Load()
}

func timers() u32 {
	var g sync.WaitGroup
	var check atomic.Uint32
	all := make([]*time.Timer, 100000)
	g.Add(len(all))
	for i := range all {
		all[i] = time.AfterFunc(100*time.Second+time.Duration(rnd()), func() { check.Add(u32(i)); g.Done() })
	}
	for range 1000000 {
		all[rnd()%100000].Reset(100*time.Second + time.Duration(rnd()))
	}
	for _, t := range all {
		t.Reset(time.Duration(rnd() % 1000000))
	}
	g.Wait()
	return check.Load()
}

var total atomic.Uint32

//go:noinline
func descend(c chan u32, outer *[16]u32, depth int) u32 {
	var own [16]u32
	for i := range own {
		own[i] = outer[i] + u32(i)
	}
	if depth == 0 {
		c <- own[15]
		return 0
	}
	below := descend(c, &own, depth-1)
	return below + own[below%16]
}

func locals() (check u32) {
	c := make(chan u32)
	for i := u32(0); i < 500000; i += 1000 {
		for k := range u32(1000) {
			go func(n u32) { total.Add(descend(c, &[16]u32{15: n}, 4)) }(i + k)
		}
		runtime.Gosched()
		for range 1000 {
			check += <-c
		}
	}
	return
}

func walk(low, high u32, yield func(u32) bool) {
	if low != high {
		middle := (low + high) / 2
		walk(low, middle, yield)
		yield(middle)
		walk(middle+1, high, yield)
	}
}

func generator() (check u32) {
	next, _ := iter.Pull(func(yield func(u32) bool) { walk(0, 2000000, yield) })
	for v, ok := next(); ok; v, ok = next() {
		check = mix(check, v)
	}
	return
}

//go:noinline
func down(c chan u32, v u32, send bool, depth int) u32 {
	if depth > 0 {
		return down(c, v+1, send, depth-1)*3 ^ v
	}
	if send {
		c <- v
		return v
	}
	return <-c
}

func deepcall() (check u32) {
	there, back := make(chan u32), make(chan u32)
	go func() {
		for range 1000000 {
			down(back, down(there, 0, false, 10), true, 10)
		}
	}()
	for i := range u32(1000000) {
		down(there, i, true, 10)
		check = mix(check, down(back, 0, false, 10))
	}
	return
}

var shared u32

//go:noinline
func deferring(n u32) { defer func() { shared = mix(shared, n) }(); shared++ }

//go:noinline
func failing(n u32, depth int) u32 {
	if depth == 0 {
		panic(n)
	}
	return failing(n, depth-1)*3 ^ n
}

func rescuing(n u32) {
	defer func() { shared = mix(shared, recover().(u32)) }()
	failing(n, 5)
}

func repeat(n u32, f func(u32)) u32 {
	for i := range n {
		f(i)
	}
	return shared
}

func main() {
	deferred := func() u32 { return repeat(10000000, deferring) }
	run := map[string]func() u32{
		"select4": select4, "seltime": seltime, "buffered": buffered, "mutex": mutex, "pool": pool,
		"spawntree": spawntree, "spawnfan": spawnfan, "timers": timers, "locals": locals,
		"generator": generator, "deepcall": deepcall, "defer": deferred, "defer-in-frame": deferred,
		"recover": func() u32 { return repeat(1000000, rescuing) },
	}[name]
	start := time.Now()
	check := run()
	fmt.Println(name, "check", check, "us", time.Since(start).Microseconds())
}
