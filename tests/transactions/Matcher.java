import com.google.re2j.Pattern;
import com.google.re2j.PatternSyntaxException;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.stream.Collectors;

/** For each pattern on the standard input, prints the arguments that RE2/J matches, or "refused". */
public class Matcher {
    public static void main(String[] names) {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        input.lines().forEach(line -> {
            try {
                var matched = Arrays.stream(names).filter(Pattern.compile(line)::matches);
                System.out.println(matched.collect(Collectors.joining(" ")));
            } catch (PatternSyntaxException refusal) {
                System.out.println("refused");
            }
        });
    }
}
