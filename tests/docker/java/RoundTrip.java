import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.testcontainers.kafka.ConfluentKafkaContainer;
import org.testcontainers.kafka.KafkaContainer;
import org.testcontainers.utility.DockerImageName;

/** Starts the image named by IMAGE as each kind of Kafka container, and prints a tombstone's round trip. */
public class RoundTrip {
    public static void main(String[] arguments) throws Exception {
        var image = DockerImageName.parse(System.getenv("IMAGE"));
        try (var kafka = new KafkaContainer(image.asCompatibleSubstituteFor("apache/kafka"))) {
            kafka.start();
            roundTrip(kafka.getBootstrapServers());
        }
        try (var kafka = new ConfluentKafkaContainer(image.asCompatibleSubstituteFor("confluentinc/cp-kafka"))) {
            kafka.start();
            roundTrip(kafka.getBootstrapServers());
        }
    }

    static void roundTrip(String servers) throws Exception {
        Map<String, Object> writing = Map.of("bootstrap.servers", servers);
        try (var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>("users", "user1", "Alice")).get();
            producer.send(new ProducerRecord<>("users", "user1", null)).get();
        }
        Map<String, Object> reading =
                Map.of("bootstrap.servers", servers, "group.id", "readers", "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of("users"));
            for (int count = 0; count < 2; ) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(record.key() + (record.value() == null ? " deleted" : "=" + record.value()));
                    count++;
                }
            }
        }
    }
}
