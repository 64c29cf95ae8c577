import { type Command, InvalidArgumentError, Option } from 'commander';

export interface RelayFlags {
  url: string;
  token?: string;
  json?: boolean;
}

/** What the commands that ask a relay have in common. */
export function addRelayFlags(command: Command): Command {
  return command
    .argument('<question...>')
    .addOption(
      new Option('--url <url>', 'the relay').env('TOKENWIRE_URL').default('http://127.0.0.1:8000').argParser(httpUrl),
    )
    .addOption(new Option('--token <jwt>', 'for a relay with auth').env('TOKENWIRE_TOKEN'))
    .option('--json', 'print the whole result as JSON');
}

function httpUrl(value: string): string {
  if (/^https?:\/\/./.test(value) && URL.canParse(value)) return value;
  throw new InvalidArgumentError('It must start with http:// or https://');
}

/** What to do about a relay that could not be asked, to follow its error's message. */
export function adviceFor(code: string | null, url: string): string {
  if (code === 'network')
    return `. Start a relay at ${new URL(url).origin} with "tokenwire serve", or name another with --url.`;
  return code === 'unauthorized' ? '. Make one with "tokenwire token", and pass it in TOKENWIRE_TOKEN.' : '';
}
