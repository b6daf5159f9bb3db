// Drives franz-go, sarama or kafka-go. See ../driver.rs for the commands.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"
)

const maxWait = 500 * time.Millisecond

type record struct{ key, value []byte }

type reading struct {
	address, topic, group string
	fetchBytes            int
	committedOnly         bool
}

type client interface {
	write(address, topic, codec string, records []record)
	// read prints and commits records until the context ends.
	read(ctx context.Context, r reading)
}

var clients = map[string]client{"franz-go": franzGo{}, "sarama": saramaGo{}, "kafka-go": kafkaGo{}}

func main() {
	library, command, address, topic, rest := clients[os.Args[1]], os.Args[2], os.Args[3], os.Args[4], os.Args[5:]
	if command == "write" {
		for _, codec := range rest {
			library.write(address, topic, codec, recordsFor(codec))
		}
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		stop()
	}()
	library.read(ctx, reading{address, topic, rest[0], must(strconv.Atoi(rest[1])), rest[2] == "read_committed"})
}

func recordsFor(codec string) []record {
	value := []byte(strings.Repeat(codec, 100))
	return []record{
		{[]byte(codec + "-kept"), value},
		{[]byte(codec + "-deleted"), value},
		{[]byte(codec + "-deleted"), nil},
		{[]byte(codec + "-empty"), []byte{}},
	}
}

func show(partition int, offset int64, key, value []byte) {
	size := len(value)
	if value == nil {
		size = -1
	}
	fmt.Printf("%d %d %s %d %s\n", partition, offset, key, size, value)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
