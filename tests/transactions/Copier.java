import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The story of clients.rs, with the Java client. Usage: Copier ADDRESS [KEY=VALUE]... */
public class Copier {
    static final Duration POLL = Duration.ofMillis(100);
    static final Map<String, Object> COMMON = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        COMMON.put("bootstrap.servers", arguments[0]);
        for (int index = 1; index < arguments.length; index++) {
            var setting = arguments[index].split("=", 2);
            COMMON.put(setting[0], setting[1]);
        }
        try (var producer = begin()) {
            copy(producer);

            producer.beginTransaction();
            write(producer, "a", null);
            producer.abortTransaction();

            producer.beginTransaction();
            write(producer, "zombie", "0");
            try (var successor = begin()) {
                try {
                    producer.commitTransaction();
                    throw new AssertionError("the old producer was not fenced");
                } catch (ProducerFencedException expected) {
                    write(successor, "successor", "3");
                    successor.commitTransaction();
                }
            }
        }
        printOutput();
    }

    static void copy(KafkaProducer<String, String> producer) throws Exception {
        try (var consumer = consumer()) {
            consumer.subscribe(List.of("in"));
            long next = 0;
            while (next < 2) {
                for (var record : consumer.poll(POLL)) {
                    write(producer, record.key(), record.value());
                    next = record.offset() + 1;
                }
            }
            var offsets = Map.of(new TopicPartition("in", 0), new OffsetAndMetadata(next));
            producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
            producer.commitTransaction();
        }
    }

    static void printOutput() {
        try (var consumer = consumer()) {
            var partition = new TopicPartition("out", 0);
            consumer.assign(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                consumer.poll(POLL).forEach(it -> System.out.println(it.key() + "=" + it.value()));
            }
        }
    }

    static void write(KafkaProducer<String, String> producer, String key, String value)
            throws Exception {
        for (int partition = 0; partition < 3; partition++) {
            producer.send(new ProducerRecord<>("out", partition, key, value)).get();
        }
    }

    static KafkaProducer<String, String> begin() {
        var settings = new HashMap<>(COMMON);
        settings.put("transactional.id", "copier-1");
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        producer.initTransactions();
        producer.beginTransaction();
        return producer;
    }

    static KafkaConsumer<String, String> consumer() {
        var settings = new HashMap<>(COMMON);
        settings.put("group.id", "copier");
        settings.put("auto.offset.reset", "earliest");
        settings.put("enable.auto.commit", "false");
        settings.put("isolation.level", "read_committed");
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }
}
