// Keeps the compiler and the collector busy, and meets nulls, which the JVM finds by SIGSEGV.
import java.util.HashMap;

public class Garbage {
    public static void main(String[] arguments) {
        var names = new HashMap<Integer, String>();
        long letters = 0;
        int nulls = 0;
        for (int i = 0; i < 3_000_000; i++) {
            names.put(i % 5000, i % 100_000 == 0 ? null : "name " + i);
            try {
                letters += names.get(i % 5000).length();
            } catch (NullPointerException expected) {
                nulls++;
            }
        }
        System.out.println(letters + " letters, " + nulls + " nulls");
        System.exit(8);
    }
}
