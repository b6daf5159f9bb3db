// A tombstone's life, on the broker that the manual's recipe for Go starts.
package recipes

import (
	"os/exec"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALateReaderNeverHearsOfAlice(t *testing.T) {
	servers, http := startBroker(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(servers), kgo.DefaultProduceTopic("users"))
	must(t, err)
	defer client.Close()
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: "users", NumPartitions: 1, ReplicationFactor: 1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: kmsg.StringPtr("compact")}},
	}}
	_, err = create.RequestWith(t.Context(), client)
	must(t, err)
	alice, tombstone := kgo.KeyStringRecord("alice", "Alice"), &kgo.Record{Key: []byte("alice")}
	must(t, client.ProduceSync(t.Context(), alice, tombstone, kgo.KeyStringRecord("bob", "Bob")).FirstErr())

	must(t, exec.Command("lastword", "compact", "users", "--http", http).Run())
	must(t, exec.Command("lastword", "advance-clock", "2d", "--http", http).Run())
	client.AddConsumeTopics("users")
	fetches := client.PollFetches(t.Context())
	must(t, fetches.Err())
	if first := string(fetches.Records()[0].Key); first != "bob" {
		t.Fatalf("the first key is %s", first)
	}
}
