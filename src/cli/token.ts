import type { Command } from 'commander';
import { MIN_SECRET_LENGTH, SECRET_RULE } from '../server/jwt-secret.ts';
import { repeated, UsageError } from './terminal.ts';

interface Flags {
  user: string;
  scope?: string[];
  expires: string;
}

export function defineToken(program: Command): void {
  program
    .command('token')
    .description('print a JWT signed with TOKENWIRE_JWT_SECRET')
    .requiredOption('--user <name>', "the token's subject")
    .option('--scope <scope>', 'a scope to grant, such as <bbk>/<domain> or tokenwire:usage; may be repeated', repeated)
    .option('--expires <time>', 'how long it lasts, such as 15m, 12h or 30d', '24h')
    .addHelpText('after', '\nExample:\n  export TOKENWIRE_TOKEN=$(tokenwire token --user analyst)')
    .action(token);
}

async function token({ user, scope, expires }: Flags): Promise<void> {
  const { TOKENWIRE_JWT_SECRET: secret, TOKENWIRE_JWT_ISSUER: iss, TOKENWIRE_JWT_AUDIENCE: aud } = process.env;
  if (!secret)
    throw new UsageError("Set TOKENWIRE_JWT_SECRET to the relay's secret. To make one: openssl rand -hex 32");
  if (secret.length < MIN_SECRET_LENGTH) throw new UsageError(`TOKENWIRE_JWT_SECRET ${SECRET_RULE}`);
  if (user === '') throw new UsageError('--user must not be empty.');
  if (!/^\d{1,6}[smhd]$/.test(expires))
    throw new UsageError('--expires must be a number and s, m, h or d, such as 12h.');
  const { SignJWT } = await import('jose');
  const jwt = new SignJWT({ sub: user, scopes: scope, iss: iss || undefined, aud: aud || undefined });
  console.log(
    await jwt
      .setProtectedHeader({ alg: 'HS256' })
      .setIssuedAt()
      .setExpirationTime(expires)
      .sign(new TextEncoder().encode(secret)),
  );
}
