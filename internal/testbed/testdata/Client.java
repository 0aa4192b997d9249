import java.util.List;
import net.spy.memcached.*;

/**
 * A spymemcached client with the binary protocol and CRC_HASH.
 * Arguments: servers, then "set" or "get" with a key prefix and a number of keys,
 * or "incr" with a key, an amount and a number of times.
 */
public class Client {
    public static void main(String[] args) throws Exception {
        MemcachedClient client = new MemcachedClient(
            new ConnectionFactoryBuilder()
                .setProtocol(ConnectionFactoryBuilder.Protocol.BINARY)
                .setHashAlg(DefaultHashAlgorithm.CRC_HASH)
                .setOpTimeout(30000).setDaemon(true).build(),
            AddrUtil.getAddresses(List.of(args[0].split(","))));
        int times = Integer.parseInt(args[args.length - 1]);
        for (int i = 0; i < times; i++) {
            switch (args[1]) {
                case "set" -> client.set(args[2] + i, 3600, "java \u00e9 " + i).get();
                case "get" -> {
                    Object value = client.get(args[2] + i);
                    if (!("go \u00e9 " + i).equals(value)) {
                        throw new AssertionError(args[2] + i + " is " + value);
                    }
                }
                default -> client.incr(args[2], Long.parseLong(args[3]), Long.parseLong(args[3]), 0);
            }
        }
    }
}
