import type { ReactNode } from 'react';

export const metadata = { title: 'A durable agent' };

export default function Layout({ children }: { children: ReactNode }) {
  return (
    <html lang="en">
      <body style={{ maxWidth: '40rem', margin: '2rem auto', font: '1rem/1.5 system-ui' }}>{children}</body>
    </html>
  );
}
