// As run.c, on Go's own channels, for programs whose goroutines all finish.
package main

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
)

type goroutine struct {
	channels *[4]chan byte
	code     string
	value    byte
	log      []byte
}

func (g *goroutine) next() (c byte) {
	c, g.code = g.code[0], g.code[1:]
	return
}

func (g *goroutine) channel() chan byte { return g.channels[g.next()-'0'] }

func received(value byte, ok bool) byte {
	if ok {
		return value
	}
	return '-'
}

func (g *goroutine) selectOne(hasDefault bool) []byte {
	var cases []reflect.SelectCase
	for kind := g.next(); kind == 's' || kind == 'r'; kind = g.next() {
		each := reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(g.channel())}
		if kind == 's' {
			each.Dir, each.Send = reflect.SelectSend, reflect.ValueOf(g.value)
		}
		cases = append(cases, each)
	}
	if hasDefault {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectDefault})
	}
	chosen, value, ok := reflect.Select(cases)
	switch cases[chosen].Dir {
	case reflect.SelectSend:
		return []byte{'0' + byte(chosen), '.'}
	case reflect.SelectRecv:
		return []byte{'0' + byte(chosen), received(byte(value.Uint()), ok)}
	}
	return []byte("_")
}

func (g *goroutine) operate() (seen []byte) {
	defer func() {
		if recover() != nil {
			seen = []byte("!")
		}
	}()
	switch kind := g.next(); kind {
	case 's':
		g.channel() <- g.value
	case 'c':
		close(g.channel())
	case 'l':
		return []byte{'0' + byte(len(g.channel()))}
	case 'r':
		value, ok := <-g.channel()
		return []byte{received(value, ok)}
	default:
		return g.selectOne(kind == '(')
	}
	return []byte(".")
}

func main() {
	for _, program := range os.Args[1:] {
		parts := strings.Split(program, "/")
		var channels [4]chan byte
		for i, capacity := range parts[0] {
			channels[i] = make(chan byte, capacity-'0')
		}
		var group sync.WaitGroup
		var all []*goroutine
		for i, code := range parts[1:] {
			g := &goroutine{channels: &channels, code: code, value: 'a' + 6*byte(i)}
			all = append(all, g)
			group.Add(1)
			go func() {
				for ; g.code != ""; g.value++ {
					g.log = append(g.log, g.operate()...)
				}
				group.Done()
			}()
		}
		group.Wait()
		for _, g := range all {
			fmt.Printf("/%s", g.log)
		}
		fmt.Println()
	}
}
