import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.InvalidStateStoreException;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.state.QueryableStoreTypes;

/**
 * The Streams application of streams.rs. Usage: Orders ADDRESS STATE_DIRECTORY
 *
 * <p>It counts Debezium's new orders by e-mail address and hour, into "hourly-orders". When its
 * input ends, it prints the address and the count of each window in its store.
 */
public class Orders {
    static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] arguments) throws Exception {
        var builder = new StreamsBuilder();
        builder.stream("shop.public.orders", Consumed.<String, String>with(Orders::placedAt))
                .filter((key, event) -> payload(event).path("op").asText().matches("[rc]"))
                .selectKey((key, event) -> payload(event).at("/after/email").asText())
                .groupByKey(Grouped.as("by-address"))
                .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofHours(1), Duration.ofDays(1)))
                .count(Materialized.as("hourly"))
                .toStream()
                .map((window, count) -> KeyValue.pair(window.key(), count.toString()))
                .to("hourly-orders");

        var streams = new KafkaStreams(builder.build(), settings(arguments[0], arguments[1]));
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        streams.start();
        System.in.readAllBytes();
        System.out.print(windows(streams));
        streams.close();
    }

    static JsonNode payload(String event) {
        try {
            return event == null ? MissingNode.getInstance() : JSON.readTree(event).path("payload");
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static long placedAt(ConsumerRecord<Object, Object> record, long partitionTime) {
        return payload((String) record.value()).at("/after/placed_ms").asLong(record.timestamp());
    }

    static Properties settings(String address, String stateDirectory) {
        var settings = new Properties();
        settings.put("application.id", "orders");
        settings.put("bootstrap.servers", address);
        settings.put("state.dir", stateDirectory);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // With no cache, each order gives one record of output.
        settings.put("statestore.cache.max.bytes", 0);
        // Leaves addresses before the start of a log, where no consumer sees them.
        settings.put("repartition.purge.interval.ms", 0);
        // The next instance takes this one's place, and need not wait for its session to end.
        settings.put("group.instance.id", "only");
        return settings;
    }

    static String windows(KafkaStreams streams) throws InterruptedException {
        var type = QueryableStoreTypes.<String, Long>windowStore();
        while (true) {
            try (var all = streams.store(StoreQueryParameters.fromNameAndType("hourly", type)).all()) {
                var lines = new StringBuilder();
                all.forEachRemaining(window -> lines.append(window.key.key() + " " + window.value + "\n"));
                return lines.toString();
            } catch (InvalidStateStoreException rebalancing) {
                Thread.sleep(100);
            }
        }
    }
}
