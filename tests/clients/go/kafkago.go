package main

import (
	"context"
	"log"

	"github.com/segmentio/kafka-go"
)

type kafkaGo struct{}

func (kafkaGo) write(address, topic, codec string, records []record) {
	writer := &kafka.Writer{Addr: kafka.TCP(address), Topic: topic, RequiredAcks: kafka.RequireAll, BatchSize: len(records)}
	check(writer.Compression.UnmarshalText([]byte(codec)))
	var batch []kafka.Message
	for _, r := range records {
		batch = append(batch, kafka.Message{Key: r.key, Value: r.value})
	}
	check(writer.WriteMessages(context.Background(), batch...))
	check(writer.Close())
}

func (kafkaGo) read(ctx context.Context, r reading) {
	config := kafka.ReaderConfig{
		Brokers:     []string{r.address},
		Topic:       r.topic,
		GroupID:     r.group,
		MaxBytes:    r.fetchBytes,
		MaxWait:     4 * maxWait, // Also its deadline for the answer, of which it asks the broker for three quarters.
		ErrorLogger: kafka.LoggerFunc(log.Printf),
	}
	if r.committedOnly {
		config.IsolationLevel = kafka.ReadCommitted
	}
	reader := kafka.NewReader(config)
	for {
		m, err := reader.FetchMessage(ctx)
		if ctx.Err() != nil {
			break
		}
		check(err)
		show(m.Partition, m.Offset, m.Key, m.Value)
		check(reader.CommitMessages(context.Background(), m))
	}
	check(reader.Close())
}
