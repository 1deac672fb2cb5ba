"""Running each job again. A module here is named as in `_jobs`, and defines `prepare`.

``prepare(certificate, given, keywords)`` reads the inputs, and returns the call that gives the
certificate again. An `InputError` from `prepare` is the checker's mistake. One from that call
means that these cannot be the certificate's inputs.
"""
