import { execFileSync } from 'node:child_process';

/** A value as SOPS writes it. Different seeds give different ciphertexts. */
export function enc(seed: string, type = 'str'): string {
  return `ENC[AES256_GCM,data:${btoa(seed)},iv:BBBB,tag:CCCC,type:${type}]`;
}

/** A YAML or JSON document with SOPS's metadata. */
export function encrypted(document: object, settings: object = {}) {
  return { ...document, sops: { lastmodified: '2026-01-01T00:00:00Z', mac: enc('mac'), ...settings } };
}

export function encryptedDotenv(values: Record<string, string>): string {
  const all = { ...values, sops_lastmodified: '2026-01-01T00:00:00Z', sops_mac: enc('mac') };
  return `#${enc('comment', 'comment')}\n${Object.entries(all)
    .map(([key, value]) => `${key}=${value}\n`)
    .join('')}`;
}

export function ageKey() {
  const text = execFileSync('age-keygen', { encoding: 'utf8', stdio: 'pipe' });
  return { identity: /^AGE-SECRET-KEY-\w+/m.exec(text)?.[0], recipient: /age1\w+/.exec(text)?.[0] };
}

/** Encrypts with the real sops. */
export function sopsEncrypt({ recipient }, input: string, type = 'yaml', flags: string[] = []): string {
  const args = [
    'encrypt',
    '--age',
    recipient,
    '--input-type',
    type,
    '--output-type',
    type,
    '--filename-override',
    'x',
  ];
  return execFileSync('sops', [...args, ...flags], { input, encoding: 'utf8' });
}
