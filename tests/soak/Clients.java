import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's own clients, for java.rs. Each connection drives one: a line of words between tabs is a call, and a line
 * answers it. No client is ever replaced, and an exception that a kill should not cause ends the program.
 */
public class Clients {
    static final String NUMBER = "number", NULL = "null";

    final Properties settings = new Properties();
    final List<Future<?>> sent = new ArrayList<>();
    KafkaProducer<String, String> producer;
    KafkaConsumer<String, String> consumer;
    Iterator<ConsumerRecord<String, String>> polled = Collections.emptyIterator();

    public static void main(String[] arguments) throws Exception {
        var server = new ServerSocket(Integer.parseInt(arguments[0]), 0, InetAddress.getByName("127.0.0.1"));
        System.out.println("listening");
        while (true) {
            Socket socket = server.accept();
            new Thread(() -> new Clients().serve(socket)).start();
        }
    }

    void serve(Socket socket) {
        try {
            var calls = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            var answers = new PrintWriter(socket.getOutputStream(), true);
            for (String line; (line = calls.readLine()) != null; ) {
                answers.println(call(line.split("\t", -1)));
            }
        } catch (Throwable error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    String call(String[] words) throws Exception {
        switch (words[0]) {
            case "set" -> settings.put(words[1], words[2]);
            case "produce" -> producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
            case "init" -> producer.initTransactions();
            case "begin" -> producer.beginTransaction();
            case "send" -> {
                String value = words[5].equals(NULL) ? null : words[5];
                var record = new ProducerRecord<>(words[1], Integer.valueOf(words[2]), words[4], value);
                record.headers().add(NUMBER, words[3].getBytes());
                sent.add(producer.send(record));
            }
            case "flush" -> {
                for (var future : sent) {
                    future.get();
                }
                sent.clear();
            }
            case "commit" -> producer.commitTransaction();
            case "abort" -> producer.abortTransaction();
            case "subscribe" -> {
                consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
                consumer.subscribe(List.of(words[1]));
            }
            case "next" -> {
                if (!polled.hasNext()) {
                    polled = consumer.poll(Duration.ofMillis(10)).iterator();
                }
                if (polled.hasNext()) {
                    var record = polled.next();
                    String number = new String(record.headers().lastHeader(NUMBER).value());
                    return record.partition() + "\t" + record.offset() + "\t" + number + "\t" + record.key() + "\t"
                        + record.value();
                }
            }
            case "commit-offset" -> {
                var partition = new TopicPartition(words[1], Integer.parseInt(words[2]));
                try {
                    consumer.commitSync(Map.of(partition, new OffsetAndMetadata(Long.parseLong(words[3]))));
                } catch (CommitFailedException | RebalanceInProgressException | RetriableException error) {
                    return error.getClass().getSimpleName();
                }
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "";
    }
}
