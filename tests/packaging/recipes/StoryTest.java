import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A tombstone's life, on the broker that the manual's recipe for JUnit starts. */
class StoryTest {
    @AutoClose Lastword broker;

    @BeforeEach
    void start() throws Exception {
        broker = new Lastword();
    }

    @Test
    void aLateReaderNeverHearsOfAlice() throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker.get("bootstrap_servers"));
        try (var admin = Admin.create(settings)) {
            var topic = new NewTopic("users", 1, (short) 1).configs(Map.of("cleanup.policy", "compact"));
            admin.createTopics(List.of(topic)).all().get();
        }
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>("users", "alice", "Alice")).get();
            producer.send(new ProducerRecord<>("users", "alice", null)).get();
            producer.send(new ProducerRecord<>("users", "bob", "Bob")).get();
        }

        assertEquals(0, broker.run("compact", "users"));
        assertEquals(0, broker.run("advance-clock", "2d"));
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var partitions = List.of(new TopicPartition("users", 0));
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            assertEquals("bob", consumer.poll(Duration.ofMinutes(1)).iterator().next().key());
        }
    }
}
