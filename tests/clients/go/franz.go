package main

import (
	"context"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func (franzGo) write(address, topic, codec string, records []record) {
	producer := must(kgo.NewClient(kgo.SeedBrokers(address), kgo.ProducerBatchCompression(franzCodecs[codec])))
	defer producer.Close()
	var batch []*kgo.Record
	for _, r := range records {
		batch = append(batch, &kgo.Record{Topic: topic, Key: r.key, Value: r.value})
	}
	check(producer.ProduceSync(context.Background(), batch...).FirstErr())
}

func (franzGo) read(ctx context.Context, r reading) {
	isolation := kgo.ReadUncommitted()
	if r.committedOnly {
		isolation = kgo.ReadCommitted()
	}
	consumer := must(kgo.NewClient(
		kgo.SeedBrokers(r.address),
		kgo.ConsumerGroup(r.group),
		kgo.ConsumeTopics(r.topic),
		kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(isolation),
		kgo.FetchMaxWait(maxWait),
		kgo.FetchMaxPartitionBytes(int32(r.fetchBytes)),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelError, nil)),
	))
	defer consumer.Close()
	for {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		check(fetches.Err())
		fetches.EachRecord(func(m *kgo.Record) { show(int(m.Partition), m.Offset, m.Key, m.Value) })
		check(consumer.CommitUncommittedOffsets(context.Background()))
	}
}
