import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives Kafka's own client. See driver.rs for the commands. */
public class Driver {
    public static void main(String[] arguments) throws Exception {
        String address = arguments[1], topic = arguments[2];
        if (arguments[0].equals("read")) {
            read(address, topic, arguments[3], arguments[4], arguments[5]);
            return;
        }
        for (String codec : List.of(arguments).subList(3, arguments.length)) {
            write(address, topic, codec);
        }
    }

    static void write(String address, String topic, String codec) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", address, "compression.type", codec);
        String value = codec.repeat(100);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            var sent = List.of(
                producer.send(new ProducerRecord<>(topic, codec + "-kept", value)),
                producer.send(new ProducerRecord<>(topic, codec + "-deleted", value)),
                producer.send(new ProducerRecord<>(topic, codec + "-deleted", null)),
                producer.send(new ProducerRecord<>(topic, codec + "-empty", "")));
            for (var future : sent) {
                future.get();
            }
        }
    }

    static void read(String address, String topic, String group, String fetchBytes, String isolation) {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", address,
            "group.id", group,
            "auto.offset.reset", "earliest",
            "auto.commit.interval.ms", "100",
            "isolation.level", isolation,
            "max.partition.fetch.bytes", fetchBytes);
        var inputEnded = CompletableFuture.runAsync(Driver::awaitEndOfInput);
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (!inputEnded.isDone()) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(record.partition() + " " + record.offset() + " " + orEmpty(record.key()) + " "
                        + record.serializedValueSize() + " " + orEmpty(record.value()));
                }
            }
        }
    }

    static String orEmpty(String text) {
        return text == null ? "" : text;
    }

    static void awaitEndOfInput() {
        try {
            System.in.readAllBytes();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
