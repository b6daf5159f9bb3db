// The story of clients.rs, with franz-go. Its one argument is the broker's address.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

var ctx = context.Background()

func main() {
	seed := kgo.SeedBrokers(os.Args[1])
	producing := []kgo.Opt{seed, kgo.TransactionalID("copier-1"), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	session := must(kgo.NewGroupTransactSession(append(producing, kgo.ConsumerGroup("copier"), kgo.ConsumeTopics("in"))...))
	defer session.Close()
	producer := session.Client()

	check(session.Begin())
	for copied := 0; copied < 2; {
		fetches := session.PollFetches(ctx)
		check(fetches.Err())
		for _, record := range fetches.Records() {
			write(producer, string(record.Key), record.Value)
			copied++
		}
	}
	if !must(session.End(ctx, kgo.TryCommit)) {
		log.Fatal("the copy was not committed")
	}

	check(session.Begin())
	write(producer, "a", nil)
	must(session.End(ctx, kgo.TryAbort))

	check(session.Begin())
	write(producer, "zombie", []byte("0"))
	successor := must(kgo.NewClient(producing...))
	defer successor.Close()
	check(successor.BeginTransaction())
	if err := producer.EndTransaction(ctx, kgo.TryCommit); !errors.Is(err, kerr.ProducerFenced) {
		log.Fatalf("the old producer was not fenced: %v", err)
	}
	write(successor, "successor", []byte("3"))
	check(successor.EndTransaction(ctx, kgo.TryCommit))

	printOutput(seed)
}

func printOutput(seed kgo.Opt) {
	partitions := map[string]map[int32]kgo.Offset{"out": {0: kgo.NewOffset().AtStart()}}
	consumer := must(kgo.NewClient(seed, kgo.ConsumePartitions(partitions), kgo.FetchIsolationLevel(kgo.ReadCommitted())))
	defer consumer.Close()
	for last := ""; last != "successor"; {
		fetches := consumer.PollFetches(ctx)
		check(fetches.Err())
		for _, record := range fetches.Records() {
			last = string(record.Key)
			fmt.Printf("%s=%s\n", record.Key, record.Value)
		}
	}
}

func write(producer *kgo.Client, key string, value []byte) {
	for partition := range int32(3) {
		record := &kgo.Record{Topic: "out", Partition: partition, Key: []byte(key), Value: value}
		check(producer.ProduceSync(ctx, record).FirstErr())
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
