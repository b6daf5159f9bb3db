import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StoreQueryParameters;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.InvalidStateStoreException;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.processor.StateRestoreListener;
import org.apache.kafka.streams.state.QueryableStoreTypes;

/**
 * The Streams application of streams.rs. Usage: Counter ADDRESS STATE_DIRECTORY [KEY=VALUE]...
 *
 * <p>It counts the records of "clicks" by key into "click-counts", and the users of the table
 * "users" by their value, a town, into "town-counts". When its input ends, it prints the table.
 */
public class Counter {
    public static void main(String[] arguments) throws Exception {
        var builder = new StreamsBuilder();
        builder.<String, String>stream("clicks")
                .groupByKey()
                .count(Materialized.as("clicks"))
                .toStream()
                .mapValues(count -> count.toString())
                .to("click-counts");
        builder.<String, String>table("users", Materialized.as("users"))
                .groupBy((user, town) -> KeyValue.pair(town, user))
                .count(Materialized.as("towns"))
                .toStream()
                .mapValues(count -> count.toString())
                .to("town-counts");

        var streams = new KafkaStreams(builder.build(), settings(arguments));
        streams.setGlobalStateRestoreListener(new RestoreReporter());
        streams.setUncaughtExceptionHandler(error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        streams.start();
        new BufferedReader(new InputStreamReader(System.in)).readLine();
        System.out.print(users(streams));
        streams.close();
    }

    static Properties settings(String[] arguments) {
        var settings = new Properties();
        settings.put("application.id", "counter");
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("state.dir", arguments[1]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // With no cache every update is emitted, so a lost or repeated one shows.
        settings.put("statestore.cache.max.bytes", 0);
        // The next instance waits this long for the group to give up on a killed one.
        settings.put("session.timeout.ms", 10_000);
        settings.put("heartbeat.interval.ms", 1_000);
        for (int index = 2; index < arguments.length; index++) {
            var setting = arguments[index].split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        return settings;
    }

    static String users(KafkaStreams streams) throws InterruptedException {
        var type = QueryableStoreTypes.<String, String>keyValueStore();
        while (true) {
            try (var all = streams.store(StoreQueryParameters.fromNameAndType("users", type)).all()) {
                var lines = new StringBuilder();
                all.forEachRemaining(user -> lines.append("user " + user.key + "=" + user.value + "\n"));
                return lines.toString();
            } catch (InvalidStateStoreException rebalancing) {
                Thread.sleep(100);
            }
        }
    }

    static class RestoreReporter implements StateRestoreListener {
        public void onRestoreStart(TopicPartition partition, String store, long start, long end) {}

        public void onBatchRestored(TopicPartition partition, String store, long end, long count) {}

        public void onRestoreEnd(TopicPartition partition, String store, long count) {
            if (count > 0) {
                System.out.println("restored " + store);
            }
        }
    }
}
