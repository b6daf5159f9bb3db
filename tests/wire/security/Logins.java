import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes one record for each case that clients.rs passes, and prints how it went. */
public class Logins {
    public static void main(String[] cases) throws InterruptedException {
        var text = new StringSerializer();
        for (String line : cases) {
            try (var producer = new KafkaProducer<>(settings(line), text, text)) {
                producer.send(new ProducerRecord<>("t", "value")).get();
                System.out.println("outcome: ok");
            } catch (ExecutionException failure) {
                System.out.println("outcome: " + failure.getCause());
            }
        }
    }

    static Map<String, Object> settings(String line) {
        var fields = new HashMap<String, String>();
        for (String word : line.split(" ")) {
            String[] pair = word.split("=", 2);
            fields.put(pair[0], pair[1]);
        }
        var settings = new HashMap<String, Object>();
        settings.put("bootstrap.servers", fields.get("address"));
        settings.put("security.protocol", fields.get("protocol"));
        // Otherwise the failure can surface wrapped in one about the producer's state.
        settings.put("enable.idempotence", false);
        if (fields.containsKey("authority")) {
            settings.put("ssl.truststore.type", "PEM");
            settings.put("ssl.truststore.location", fields.get("authority"));
        }
        if (fields.containsKey("identity")) {
            settings.put("ssl.keystore.type", "PEM");
            settings.put("ssl.keystore.location", fields.get("identity"));
        }
        String mechanism = fields.get("mechanism");
        if (mechanism != null) {
            String module = mechanism.equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
            settings.put("sasl.mechanism", mechanism);
            settings.put("sasl.jaas.config", String.format(
                "org.apache.kafka.common.security.%s required username=\"%s\" password=\"%s\";",
                module, fields.get("user"), fields.get("password")));
        }
        return settings;
    }
}
