//! Users and the SASL exchanges that prove them.
