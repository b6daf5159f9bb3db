package main

import (
	"context"

	"github.com/IBM/sarama"
)

type saramaGo struct{}

func (saramaGo) write(address, topic, codec string, records []record) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Net.MaxOpenRequests = 1
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := must(sarama.NewSyncProducer([]string{address}, config))
	var batch []*sarama.ProducerMessage
	for _, r := range records {
		batch = append(batch, &sarama.ProducerMessage{
			Topic: topic, Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value),
		})
	}
	check(producer.SendMessages(batch))
	check(producer.Close())
}

func (s saramaGo) read(ctx context.Context, r reading) {
	config := sarama.NewConfig()
	config.Consumer.Return.Errors = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.MaxWaitTime = maxWait
	config.Consumer.Fetch.Default = int32(r.fetchBytes)
	if r.committedOnly {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	group := must(sarama.NewConsumerGroup([]string{r.address}, r.group, config))
	go func() { check(<-group.Errors()) }()
	for ctx.Err() == nil {
		check(group.Consume(ctx, []string{r.topic}, s))
	}
	check(group.Close())
}

func (saramaGo) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaGo) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaGo) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		show(int(m.Partition), m.Offset, m.Key, m.Value)
		session.MarkMessage(m, "")
	}
	return nil
}
