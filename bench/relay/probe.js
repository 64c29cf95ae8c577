// Preloaded into each contestant, to report its own CPU time and memory.
process.on('message', (request) => {
  if (request === 'collect') globalThis.gc();
  const { user, system } = process.cpuUsage();
  process.send({ cpuMicros: user + system, rss: process.memoryUsage.rss() });
});
process.channel.unref();
