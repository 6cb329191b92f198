// Runs one function of probes/ in a process of its own, and replies with what it returns.
const { file, name, ...job } = JSON.parse(process.argv[2]);

process.on('disconnect', () => process.exit());
process.send(await (await import(`./probes/${file}.mjs`))[name](job));
