import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.security.KeyStore;
import java.security.cert.*;
import java.util.HexFormat;
import javax.net.ssl.*;
import org.apache.kafka.common.security.ssl.SslPrincipalMapper;

/** Answers one question a line, with tabs between its words. The argument opens every store. */
public class Judge {
    static char[] password;

    public static void main(String[] arguments) throws Exception {
        password = arguments[0].toCharArray();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            try {
                System.out.println(answer(line.split("\t")));
            } catch (IOException | CertificateException e) {
                System.out.println(("refused: " + e).replaceAll("\\s", " "));
            }
        }
    }

    static String answer(String[] words) throws Exception {
        switch (words[0]) {
            // name RULES CERTIFICATE: the user that Kafka would see, in hex.
            case "name" -> {
                String subject = chain(words[2])[0].getSubjectX500Principal().getName();
                String name = SslPrincipalMapper.fromRules(words[1]).getName(subject);
                return HexFormat.of().formatHex(name.getBytes(StandardCharsets.UTF_8));
            }
            // trust TRUSTED CHAIN: whether a server in Java would let this client in.
            case "trust" -> ((X509TrustManager) trust(words[1])[0]).checkClientTrusted(chain(words[2]), "RSA");
            // connect PORT VERSION TRUSTED [KEYS]: whether the broker answers ApiVersions.
            default -> {
                var keys = KeyManagerFactory.getInstance("SunX509");
                keys.init(words.length > 4 ? KeyStore.getInstance(new File(words[4]), password) : null, password);
                var context = SSLContext.getInstance(words[2]);
                context.init(keys.getKeyManagers(), trust(words[3]), null);
                try (var socket = context.getSocketFactory().createSocket("127.0.0.1", Integer.parseInt(words[1]))) {
                    socket.getOutputStream().write(HexFormat.of().parseHex("0000000a0012000000000001ffff"));
                    new DataInputStream(socket.getInputStream()).readInt();
                }
            }
        }
        return "ok";
    }

    static TrustManager[] trust(String file) throws Exception {
        var store = KeyStore.getInstance("JKS");
        if (file.endsWith(".crt")) {
            store.load(null, null);
            for (var certificate : chain(file)) store.setCertificateEntry("" + store.size(), certificate);
        } else {
            store = KeyStore.getInstance(new File(file), password);
        }
        var factory = TrustManagerFactory.getInstance("PKIX");
        factory.init(store);
        return factory.getTrustManagers();
    }

    static X509Certificate[] chain(String file) throws Exception {
        String text = Files.readString(Path.of(file));
        var pem = new ByteArrayInputStream(text.substring(text.indexOf("-----BEGIN CERT")).getBytes());
        return CertificateFactory.getInstance("X.509").generateCertificates(pem).toArray(new X509Certificate[0]);
    }
}
